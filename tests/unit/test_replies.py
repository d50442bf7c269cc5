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
        *["no more texts", "No more messages, thanks", "No more!", "Don't text me again"],
        *["Please do not contact me", "Take me off your list", "remove me from this list"],
        *["Leave me alone", "No más mensajes", "Não quero mais receber", "Keine SMS mehr"],
    ],
)
def test_these_opt_out(text):
    assert effect_of(text) == "stop"


@pytest.mark.parametrize(
    "text",
    [
        *["Cancel my order", "End of the month is fine", "Stopped working", "Don't stop", ""],
        *["Cancelar mi pedido", "Fin de semana", "Yes, but where is it?", "बंदर", "please", "👍"],
        *["No more tickets?", "No", "Don't send it to my office", "Remove me from the contest"],
    ],
)
def test_these_change_nothing(text):
    assert effect_of(text) == ""


@pytest.mark.parametrize("text", ["START", "unstop", "Start please", "Yes"])
def test_these_opt_in_again(text):
    assert effect_of(text) == "start"


@pytest.mark.parametrize(
    ("text", "keyword", "elsewhere", "at_toll_free"),
    [
        ("Start", "", "start", "start"),
        ("UNSTOP", "START", "start", "start"),
        ("YES", "", "start", ""),
        ("YES", "START", "start", ""),
        ("Start please", "", "start", ""),
        ("ALTA", "START", "start", ""),
        ("NO MAS", "STOP", "stop", "stop"),
        ("INFO", "HELP", "", ""),
    ],
)
def test_a_toll_free_number_opts_in_only_by_the_carriers_words(
    text, keyword, elsewhere, at_toll_free
):
    for to in ("+12025550100", "+18185550100", "+448005550100", "88811"):
        assert effect_of(text, to, keyword) == elsewhere
    for to in ("+18005550100", "18335550100"):
        assert effect_of(text, to, keyword) == at_toll_free
