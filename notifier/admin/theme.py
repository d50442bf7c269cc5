"""The one module that imports django-unfold."""

from typing import Any

from django import forms
from unfold import widgets
from unfold.admin import ModelAdmin
from unfold.forms import (
    AdminPasswordChangeForm,
    AuthenticationForm,
    UserChangeForm,
    UserCreationForm,
)
from unfold.paginator import InfinitePaginator

__all__ = [
    "AdminPasswordChangeForm",
    "AuthenticationForm",
    "DateTimeInput",
    "Form",
    "InfinitePaginator",
    "ModelAdmin",
    "ModelForm",
    "UserChangeForm",
    "UserCreationForm",
]


class DateTimeInput(forms.DateTimeInput):
    """The browser's own picker, for a `DateTimeField`."""

    input_type = "datetime-local"

    def __init__(self) -> None:
        super().__init__({"class": " ".join(widgets.INPUT_CLASSES)}, "%Y-%m-%dT%H:%M")


_THEMED: dict[type[forms.Widget], Any] = {
    forms.CheckboxInput: widgets.UnfoldBooleanSwitchWidget,
    forms.CheckboxSelectMultiple: widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    forms.ClearableFileInput: widgets.UnfoldAdminFileFieldWidget,
    forms.EmailInput: widgets.UnfoldAdminEmailInputWidget,
    forms.NumberInput: widgets.UnfoldAdminIntegerFieldWidget,
    forms.RadioSelect: widgets.UnfoldAdminRadioSelectWidget,
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.SelectMultiple: widgets.UnfoldAdminSelectMultipleWidget,
    forms.Textarea: widgets.UnfoldAdminTextareaWidget,
    forms.TextInput: widgets.UnfoldAdminTextInputWidget,
    forms.URLInput: widgets.UnfoldAdminURLInputWidget,
}


class _Themed(forms.BaseForm):
    """A form mixin that swaps Django's plain widgets for the theme's."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            plain = field.widget
            if type(plain) is forms.DateTimeInput:
                field.widget = DateTimeInput()
            elif themed := _THEMED.get(type(plain)):
                field.widget = themed(attrs=plain.attrs)
                field.widget.is_required = plain.is_required
                if hasattr(plain, "choices"):
                    field.widget.choices = plain.choices


class Form(_Themed, forms.Form):
    pass


class ModelForm(_Themed, forms.ModelForm):
    pass
