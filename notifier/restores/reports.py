"""Tells on-call what a restore has lost, and what was done about it."""

from datetime import datetime

from django.utils import timezone

from notifier.models import NotificationType, Restore


def sentences(restore: Restore) -> list[str]:
    period = f"from {_moment(restore.backed_up_at)} to {_moment(restore.noticed_at)}"
    return [
        f"The database was restored from a backup, and has lost what happened {period}.",
        "Set that period's blocks again, and import its opt-outs and suppressions. Look for them "
        "in what your systems read from the feed of changes, and in the providers' own lists. "
        "Repeat its erasures, and revoke again any key that was revoked in it.",
        "Marketing is released."
        if restore.released
        else "All marketing is held until that is done. Then press Release marketing on the "
        "admin's front page, or run: notifier restored --release",
        f"Messages that may have gone, and are held as unknown: {restore.held:,}."
        if restore.held
        else "No message had to be held.",
        *restore.notes,
    ]


def about_triggers(now: datetime) -> str | None:
    if not NotificationType.objects.filter(trigger__isnull=False).exists():
        return None
    return (
        "Have callers report that period's events again, each with its `at`, before you release "
        "marketing. Until they do, messages wait for people whose events had stopped them. "
        f"Triggered marketing that was due by {_moment(now)} may have gone, and is cancelled."
    )


def _moment(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
