import tomllib

import pytest

from notifier.sandbox import accounts
from notifier.sandbox.credentials import write_providers_file


@pytest.fixture
def add(tmp_path):
    def add(text):
        providers = write_providers_file(tmp_path, 8025, 2525)
        before = tomllib.loads(providers.read_text())
        (tmp_path / "more.toml").write_text(text)
        accounts.add(providers, tmp_path / "more.toml")
        return before, tomllib.loads(providers.read_text())

    return add


def test_an_added_account_reaches_only_the_stand_in_and_the_others_stay(add):
    before, after = add(
        '[own]\nkind = "vonage"\nsender = "É"\nextra = { a-b = "1" }\n'
        'base_url = "http://127.0.0.1:9"\napi_secret = "env:SECRET"\n'
    )
    own = after.pop("own")

    assert after == before
    del before["sms-backup"]["priorities"]
    assert own == before["sms-backup"] | {"sender": "É", "extra": {"a-b": "1"}}


@pytest.mark.parametrize("text", ['[own]\nkind = "anymail"', "[own]\nrate = 1", "own = 1"])
def test_an_account_without_a_stand_in_is_refused(add, text):
    with pytest.raises(ValueError, match=r"\[own\] needs a kind"):
        add(text)
