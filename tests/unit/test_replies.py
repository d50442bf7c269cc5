import pytest

from notifier.people.replies import effect_of


@pytest.mark.parametrize(
    "text",
    [
        *[
            "STOP",
            " stop. ",
            "STOP please",
            "Stop texting me!",
            "Please stop",
            "S.T.O.P",
            "ＳＴＯＰ",
        ],
        *["STOP🙏", "stop all", "STOPALL", "Opt-out", "unsubscribe me", "Cancel", "end, thanks"],
        *["ARRET", "Arrêt svp", "SAIR", "sair por favor", "BAJA", "Darme de baja ya", "Stopp"],
        *["Bitte abmelden", "बंद करो", "कृपया बंद करें"],
    ],
)
def test_these_opt_out(text):
    assert effect_of(text) == "stop"


@pytest.mark.parametrize(
    "text",
    [
        *["Cancel my order", "End of the month is fine", "Stopped working", "Don't stop", ""],
        *["Cancelar mi pedido", "Fin de semana", "Yes, but where is it?", "बंदर", "please", "👍"],
    ],
)
def test_these_change_nothing(text):
    assert effect_of(text) == ""


@pytest.mark.parametrize("text", ["START", "unstop", "Start please"])
def test_these_opt_in_again(text):
    assert effect_of(text) == "start"
