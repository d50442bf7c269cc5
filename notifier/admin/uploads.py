"""Uploading files, and following their import."""

from itertools import chain, islice
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect, StreamingHttpResponse
from django.urls import URLPattern, path
from django.utils.safestring import SafeString

from notifier.admin import action_log, base, display, groups, sidebar, stalls, theme
from notifier.admin.buttons import button
from notifier.errors import Refusal
from notifier.imports import uploads
from notifier.imports.files import reports
from notifier.imports.loading import people
from notifier.models.uploads import Upload
from notifier.runtime.pools import HOUSEKEEPING

SHOWN_REFUSALS = 50
_MOODS: dict[str, display.Mood] = {
    Upload.State.WAITING: "quiet",
    Upload.State.RUNNING: "busy",
    Upload.State.FINISHED: "good",
    Upload.State.FAILED: "bad",
    Upload.State.STOPPED: "warn",
}
_ENCODINGS = {
    "": "Detect it",
    "utf-8": "UTF-8",
    "cp1252": "Western European (Windows-1252)",
    "mac-roman": "Western European (Mac Roman)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (Windows-949)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
}


class UploadForm(theme.Form):
    file = forms.FileField(
        help_text="CSV or JSON Lines of up to 2 GB, .xlsx or .ods, with a userId column."
    )
    encoding = forms.ChoiceField(choices=_ENCODINGS, required=False)

    def accept(self, request: HttpRequest, kind: str, target: str = "") -> Upload:
        file = self.cleaned_data["file"]
        return uploads.accept(
            file.file,
            kind=kind,
            name=file.name,
            target=target,
            encoding=self.cleaned_data["encoding"],
            id_column=self.cleaned_data.get("idColumn", ""),
            author=action_log.actor(request),
        )


class UsersForm(UploadForm):
    idColumn = forms.CharField(
        label="Id column",
        required=False,
        max_length=people.MAX_HEADING_LENGTH,
        help_text="For a file without userId: the heading to use instead, such as Email Address.",
    )


def upload_page(
    model_admin: base.Admin,
    request: HttpRequest,
    form_class: type[UploadForm],
    *,
    kind: str,
    title: str,
    explanation: str,
) -> HttpResponseBase:
    """Show the form that asks for a file, and then redirect to its progress.

    A form may add a field called `target`.
    """
    if not model_admin.has_add_permission(request):
        raise PermissionDenied
    given = (request.POST, request.FILES) if request.method == "POST" else ()
    form = form_class(*given, initial=request.GET.dict())
    if form.is_valid():
        try:
            upload = form.accept(request, kind, form.cleaned_data.get("target", ""))
        except Refusal as refusal:
            form.add_error("file", refusal.detail)
        else:
            action_log.record(request, upload, "Uploaded")
            return HttpResponseRedirect(display.page_of(Upload, upload.pk))
    return model_admin.page(
        request,
        "admin/ask_first.html",
        title=title,
        question=explanation,
        form=form,
        button={"label": "Upload"},
        way_back=model_admin.url("changelist"),
    )


@admin.register(Upload)
class UploadAdmin(base.ReadOnlyAdmin):
    list_display = ["name", "into", "status", "result", "author", "created_at"]
    ordering = ["-id"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("notifier.add_upload")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.refused_view)
        return [
            path("<int:pk>/refused.csv", view, name="notifier_upload_refused"),
            *super().get_urls(),
        ]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        explanation = (
            "Creates the users who are new, and updates the others. An empty cell changes nothing, "
            "and whoever has unsubscribed stays so. The columns are userId, email, emailVerified, "
            "phone, phoneVerified, locale, timezone, quietHours, pushToken, pushPlatform, "
            "pushApp and optOut, such as marketing:email|*:sms. Any other becomes an attribute. "
            "A row that says that someone has left, such as by a status of unsubscribed, opts "
            "them out of marketing."
        )
        return upload_page(
            self,
            request,
            UsersForm,
            kind=uploads.USERS,
            title="Import users",
            explanation=explanation,
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        upload = self.subject(request, object_id)
        read = upload.size if upload.state == Upload.State.FINISHED else upload.bytes_read
        return self.page(
            request,
            "admin/upload.html",
            title=upload.name,
            original=upload,
            into=self.into(upload),
            status=self.status(upload),
            stalls=[] if upload.ended_at else stalls.of_pool(HOUSEKEEPING),
            bar=display.bar(upload.size, (read, _MOODS[upload.state])),
            buttons=self.render_buttons(request, upload),
            refused=list(islice(uploads.refused_rows(upload), SHOWN_REFUSALS)),
            reports_kept=uploads.REPORTS_KEPT,
        )

    def refused_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        lines = map(reports.csv_line, uploads.refused_rows(self.subject(request, pk)))
        # A write for each line would take longer than the import did.
        pieces = iter(lambda: "".join(islice(lines, 1000)), "")
        return StreamingHttpResponse(
            chain([reports.HEADER], pieces),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="refused-{pk}.csv"'},
        )

    @button(
        "Stop",
        permission="notifier.change_upload",
        when=lambda upload: upload.state in Upload.UNFINISHED,
        tone="danger",
    )
    def stop(self, request: HttpRequest, upload: Upload) -> str:
        uploads.stop(upload)
        return "Stopped. What was saved before stays."

    def into(self, upload: Upload) -> str:
        return f"{upload.kind.capitalize()} {upload.target}".strip()

    def status(self, upload: Upload) -> SafeString:
        text = upload.get_state_display()
        if upload.state == Upload.State.RUNNING:
            text += f", {upload.bytes_read / upload.size:.0%}"
        # Only uploads from before version 2.0 have warnings.
        if upload.warnings:
            return display.badge(f"{text}, with a warning", "bad")
        if upload.state == Upload.State.FINISHED and upload.refused:
            return display.badge(f"{text}, with refused rows", "warn")
        return display.badge(text, _MOODS[upload.state])

    def result(self, upload: Upload) -> str:
        counts = upload.counts | {"refused": upload.refused}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


# Not add_upload: whoever imports users can change where their login codes go.
groups.grant(groups.MARKETING, "notifier.view_upload", "notifier.change_upload")
sidebar.add(sidebar.MARKETING, Upload, icon="upload_file", order=40)
