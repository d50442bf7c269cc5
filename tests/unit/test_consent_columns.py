"""Which cells say that someone has left, and on which channel."""

import pytest

from notifier.codes import Channel
from notifier.imports.files.rows import variable_name
from notifier.imports.loading import consent


def read(row):
    """A row's opt-outs as text, and the column at fault."""
    found, fault, *_ = consent.read(row) or ([], None)
    names = {f"{name}:{Channel(channel).code if channel else '*'}" for name, channel in found}
    return "|".join(sorted(names)), fault and fault.field


@pytest.mark.parametrize("spell", [str, variable_name, str.upper])
@pytest.mark.parametrize(
    ("heading", "stays", "left", "expected"),
    [
        ("Status", "active", "Unsubscribed", "marketing:*"),
        ("State", "Texas", "opted-out", "marketing:*"),
        ("Subscription status", "cancelled", "unsubscribed", "marketing:*"),
        ("Member Status", "pending", "Cleaned", "marketing:email"),
        ("Email status", "soft bounce", "Hard bounce", "marketing:email"),
        ("Status", "not bounced", "Spam complaint", "*:email"),
        ("SMS status", "ok", "STOP", "marketing:sms"),
        ("Accepts Marketing", "yes", "no", "marketing:*"),
        ("AcceptsMarketing", "WAHR", "FALSCH", "marketing:*"),
        ("Accepts SMS Marketing", "1.0", "0.0", "marketing:sms"),
        ("Accepts E-mail Marketing", "✓", "✗", "marketing:email"),
        ("Email Marketing Consent", "SUBSCRIBED", "NEVER_SUBSCRIBED", "marketing:email"),
        ("Marketing contact status", "Marketing contact", "Non-marketing contact", "marketing:*"),
        ("GDPR consent", "2026-01-05", "withdrawn", "marketing:*"),
        ("Newsletter", "weekly", "no", "marketing:email"),
        ("push_subscribe", "opted_in", "unsubscribed", "marketing:push"),
        ("Email and SMS opt-in", "Y", "N", "marketing:email|marketing:sms"),
        ("OK to email", "x", "off", "marketing:email"),
        ("subscribed", "1", "0", "marketing:*"),
        ("SMS", "+12025550143", "no", "marketing:sms"),
        ("Unsubscribed", "false", "true", "marketing:*"),
        ("Not subscribed", "no", "yes", "marketing:*"),
        ("UNSUB_TIME", "0000-00-00 00:00:00", "2026-01-05 10:00:00", "marketing:*"),
        ("CLEAN_TIME", "N/A", "1/5/26", "marketing:email"),
        ("Bounced at", "-", "46095", "marketing:email"),
        ("Opted out on", "never", "5-Jan-26", "marketing:*"),
        ("HasOptedOutOfEmail", "0", "1", "marketing:email"),
        ("Unsubscribed from all email", "No", "Yes", "marketing:email"),
        ("Do Not Contact", "0", "1", "marketing:*"),
        ("No marketing", "no", "yes", "marketing:*"),
        ("SMS blacklisted", "No", "Yes", "marketing:sms"),
        ("hard_bounced", "N", "Y", "marketing:email"),
        ("Complained", "N", "Y", "*:email"),
        ("Self Excluded", "no", "yes", "marketing:*"),
        ("isSelfExcluded", "false", "true", "marketing:*"),
        ("Self-exclusion status", "expired", "active", "marketing:*"),
        ("Casino self exclusion", "none", "6 months", "marketing:*"),
        ("Self excluded until", "N/A", "2031-01-01", "marketing:*"),
        ("Self-exclusion end date", "-", "2031-01-01", "marketing:*"),
        ("Account status", "open", "Self-excluded", "marketing:*"),
        ("Excluded from marketing", "no", "yes", "marketing:*"),
    ],
)
def test_a_cell_says_that_someone_has_left(spell, heading, stays, left, expected):
    assert read({spell(heading): stays}) == ("", None)
    assert read({spell(heading): left}) == (expected, None)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Subscription status", "cancelled"),
        ("Subscription", "no"),
        ("Status", "inactive"),
        ("Status", "0"),
        ("newsletter_count", "0"),
        ("marketing_source", "no"),
        ("Marketing", "Google Ads"),
        ("unsubscribe_url", "https://example.com/2026/unsubscribe"),
        ("UNSUB_REASON", "No longer interested"),
        ("OPTIN_TIME", "0"),
        ("payment_status", "bounced"),
        ("soft_bounced", "yes"),
        ("bounce_rate", "1"),
        ("cookie_consent", "no"),
        ("terms_accepted", "false"),
        ("two_factor_sms_enabled", "false"),
        ("enabled", "false"),
        ("has_email", "false"),
        ("Phone No", "2025550143"),
        ("No of emails", "1"),
        ("Do not call", "yes"),
        ("Excluded", "yes"),
        ("Self employed", "yes"),
        ("can_self_exclude", "yes"),
        ("self_exclusion_url", "https://example.com/exclude"),
    ],
)
def test_a_cell_that_only_looks_like_consent_says_nothing(heading, cell):
    assert read({heading: cell}) == ("", None)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Accepts Marketing", "maybe"),
        ("Email opt-in", "pending"),
        ("Unsubscribed", "ask Bo"),
        ("Status", "#REF!"),
        ("Status", "not unsubscribed"),
        ("Tags", "vip, unsubscribed"),
        ("plan_status", "unsubscribed"),
        ("partner_marketing", "no"),
        ("Unsubscribed from weekly tips", "yes"),
    ],
)
def test_an_ambiguous_cell_is_a_fault_unless_the_row_opts_out_anyway(heading, cell):
    assert read({heading: cell}) == ("", heading)
    assert read({heading: cell, "optOut": "marketing:email"}) == ("marketing:email", None)


def test_an_opt_out_on_another_channel_settles_nothing():
    assert read({"email_opt_in": "maybe", "optOut": "*:sms"}) == ("*:sms", "email_opt_in")


def test_of_two_cells_that_disagree_the_no_wins():
    assert read({"email_opt_in": "yes", "status": "unsubscribed"}) == ("marketing:*", None)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"unsubscribed": True}, "marketing:*"),
        ({"attributes": {"optOut": "marketing:email", "vip": False}}, "marketing:email"),
        ({"attributes": '{"sms_opt_in": false}'}, "marketing:sms"),
        ({"preferences": {"marketing": {"email": False, "sms": None}}}, "marketing:email"),
        ({"preferences": {"dark_mode": False}}, ""),
        ({"sms_marketing_consent": {"state": "not_subscribed", "level": 0}}, "marketing:sms"),
    ],
)
def test_json_is_read_inside_its_objects_too(row, expected):
    assert read(row) == (expected, None)
