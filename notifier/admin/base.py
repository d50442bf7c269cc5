"""The classes that every admin page builds on."""

from functools import cached_property, partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db.models import Model
from django.http import (
    Http404,
    HttpRequest,
    HttpResponseBase,
    HttpResponseRedirect,
)
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.safestring import SafeString

from notifier.admin import action_log, button_views, theme, versions
from notifier.admin.buttons import Button


class _Unchanged(Exception):
    """Raised to leave Django's change view before it saves a form in which nothing has changed."""


class Admin(theme.ModelAdmin):
    """A model's pages, with the buttons that its methods declare."""

    change_form_template: Any = "admin/with_buttons.html"
    change_form_before_template = "admin/version.html"
    list_per_page = 50

    @cached_property
    def buttons(self) -> dict[str, Button]:
        members = (m for cls in reversed(type(self).__mro__) for m in vars(cls).values())
        declared = (getattr(member, "button", None) for member in members)
        return {button.name: button for button in declared if isinstance(button, Button)}

    def url(self, view: str, *args: Any) -> str:
        """Return the URL of `changelist`, `change`, or a button by its method's name."""
        return reverse(f"admin:{self._url_name(view)}", args=args)

    def page(self, request: HttpRequest, template: str, /, **context: Any) -> TemplateResponse:
        """Render a page of one's own. `original` in the context joins the breadcrumbs."""
        request.current_app = self.admin_site.name
        shared = self.admin_site.each_context(request) | {"opts": self.opts}
        return TemplateResponse(request, template, shared | context)

    def render_buttons(self, request: HttpRequest, subject: Model, *names: str) -> SafeString:
        """Render the named buttons, or else the page's, that suit the object and the user."""
        names = names or tuple(name for name, button in self.buttons.items() if button.on_page)
        shown = [
            (self._render_button(request, subject, button),)
            for button in map(self.buttons.__getitem__, names)
            if self.offers(request, subject, button)
        ]
        if not shown:
            return SafeString()
        return format_html('<div class="n-buttons">{}</div>', format_html_join("", "{}", shown))

    def offers(self, request: HttpRequest, subject: Any, button: Button) -> bool:
        return request.user.has_perm(button.permission) and button.suits(subject)

    def get_urls(self) -> list[URLPattern]:
        return [
            path(
                f"<int:pk>/{name.replace('_', '-')}/",
                self.admin_site.admin_view(partial(button_views.press_one, self, button=button)),
                name=self._url_name(name),
            )
            for name, button in self.buttons.items()
        ] + super().get_urls()

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = list(super().get_list_display(request))
        names = [name for name, button in self.buttons.items() if button.in_rows]

        @admin.display(description="")
        def row_buttons(subject: Model) -> SafeString:
            return self.render_buttons(request, subject, *names) or SafeString("&nbsp;")

        return [*columns, row_buttons] if names else columns

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        for name, button in self.buttons.items():
            if button.in_bulk and request.user.has_perm(button.permission):
                actions[name] = partial(button_views.press_each, button=button), name, button.label
        return actions

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form_class: Any = super().get_form(request, obj, change, **kwargs)
        if not change:
            return form_class
        if request.method == "POST":
            # Django's view has opened the transaction, and fills the form from this object next.
            self.lock(obj)

        class Guarded(form_class):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                versions.guard(self)

        return Guarded

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        if change and not form.has_changed():
            raise _Unchanged
        return super().save_form(request, form, change)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except _Unchanged:
            messages.info(request, "Nothing was changed, so there was nothing to save.")
            return HttpResponseRedirect(request.get_full_path())

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        if subject := context.get("original"):
            context["buttons"] = self.render_buttons(request, subject)
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponseBase:
        # PostgreSQL cannot even compare with this character.
        if "%00" in request.META.get("QUERY_STRING", ""):
            messages.error(request, "A search cannot hold the NUL character.")
            return HttpResponseRedirect(request.path)
        return super().changelist_view(request, extra_context)

    def _url_name(self, view: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{view}"

    def _render_button(self, request: HttpRequest, subject: Model, button: Button) -> SafeString:
        url = self.url(button.name, subject.pk)
        if button.asks_first:
            url += "?" + urlencode({"next": request.get_full_path()})
            html = '<a class="n-button n-{}" href="{}">{}</a>'
        else:
            # The form is in base_site.html, so that a button may stand inside another form.
            html = '<button class="n-button n-{}" form="button-form" formaction="{}">{}</button>'
        return format_html(html, button.tone, url, button.label)

    def record(self, request: HttpRequest, subject: Model, what: str) -> None:
        action_log.record(request, subject, what)

    def name_of(self, subject: Any) -> str:
        """Return the name that tells this object apart in a question about several."""
        return str(subject)

    def lock(self, subject: Any) -> Any:
        """Reload an object, and lock its row until the transaction ends.

        Override it where the order of locks wants another row first.
        """
        rows = self.model._default_manager.select_for_update(no_key=True)
        try:
            subject.refresh_from_db(from_queryset=rows)
        except ObjectDoesNotExist:
            raise Http404 from None
        return subject

    def subject(self, request: HttpRequest, pk: int | str) -> Any:
        """Return the object for a custom view, if the user may view it."""
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        if (subject := self.get_object(request, str(pk))) is None:
            raise Http404
        return subject


class ReadOnlyAdmin(Admin):
    """An admin for rows that only the service and buttons change."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class LargeTableAdmin(ReadOnlyAdmin):
    """An admin that never counts, and sorts and filters only by key.

    Searches must match an index.
    """

    is_uncounted = True
    show_full_result_count = False
    paginator = theme.InfinitePaginator
    ordering = ["-pk"]
    sortable_by = ()
    show_facets = admin.ShowFacets.NEVER

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django lets a URL filter on any column, which could scan the table or probe a secret.
        offered = {name for name in self.list_filter if isinstance(name, str)}
        offered |= {getattr(kind, "parameter_name", "") for kind in self.list_filter}
        return (
            lookup.removesuffix("__exact").removesuffix("__id").removesuffix("__isnull") in offered
        )
