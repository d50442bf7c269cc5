"""The settings of Django admin."""

from config.login_settings import read_logins

_BLUES = {
    "50": "#eff6ff",
    "100": "#dbeafe",
    "200": "#bfdbfe",
    "300": "#93c5fd",
    "400": "#60a5fa",
    "500": "#3b82f6",
    "600": "#2563eb",
    "700": "#1d4ed8",
    "800": "#1e40af",
    "900": "#1e3a8a",
    "950": "#172554",
}

UNFOLD = {
    "SITE_TITLE": "Notifier",
    "SITE_HEADER": "Notifier",
    "SITE_SYMBOL": "notifications",
    "SITE_URL": None,
    "COLORS": {"primary": _BLUES},
    "DASHBOARD_CALLBACK": "notifier.admin.front_page.add_panels",
    "SIDEBAR": {"navigation": "notifier.admin.sidebar.sections"},
}

FORMAT_MODULE_PATH = "notifier.admin.formats"
NOTIFIER_OIDC, NOTIFIER_PASSWORD_LOGIN, AUTHENTICATION_BACKENDS = read_logins()
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
SESSION_COOKIE_AGE = 12 * 3600
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
