"""Django's settings. docs/configuration.md describes each environment variable."""

from importlib.metadata import version
from pathlib import Path
from zoneinfo import ZoneInfo

import dj_database_url

from config.admin_settings import *  # noqa: F403
from config.environment import (
    at_least,
    comma_separated,
    flag,
    one_of,
    optional,
    origins,
    required,
    url,
)
from notifier.people.allowed import AllowedRecipients
from notifier.people.quiet_hours import QuietHours

VERSION = version("notifier")
BASE_DIR = Path(__file__).resolve().parent.parent

SECRET_KEY = required("NOTIFIER_SECRET_KEY")
SECRET_KEY_FALLBACKS = optional("NOTIFIER_OLD_SECRET_KEYS", list[str](), comma_separated)
ALLOWED_HOSTS = comma_separated(required("NOTIFIER_ALLOWED_HOSTS"))
REDIS_URL = url("REDIS_URL", "redis", "rediss")
TIME_ZONE = optional("NOTIFIER_TIME_ZONE", "UTC", lambda name: ZoneInfo(name).key)

NOTIFIER_PUBLIC_URL = url("NOTIFIER_PUBLIC_URL", "https", "http").rstrip("/")
NOTIFIER_PROVIDERS = optional("NOTIFIER_PROVIDERS", "", str)
NOTIFIER_PHONE_REGION = optional("NOTIFIER_PHONE_REGION", "", str.upper)
NOTIFIER_QUIET_HOURS: QuietHours | None = optional("NOTIFIER_QUIET_HOURS", None, QuietHours.parse)
NOTIFIER_ALLOWED_RECIPIENTS: AllowedRecipients | None = optional(
    "NOTIFIER_ALLOWED_RECIPIENTS", None, AllowedRecipients.parse
)
NOTIFIER_REQUESTS_PER_MINUTE = optional("NOTIFIER_REQUESTS_PER_MINUTE", 600_000, at_least(1))
NOTIFIER_APPROVAL_ABOVE: int | None = optional("NOTIFIER_APPROVAL_ABOVE", None, at_least(0))
NOTIFIER_LEASE_SECONDS = optional("NOTIFIER_LEASE_SECONDS", 10.0, at_least(1.0))
NOTIFIER_HEARTBEAT_DIR: Path | None = optional("NOTIFIER_HEARTBEAT_DIR", None, Path)
NOTIFIER_RETENTION_DAYS = optional("NOTIFIER_RETENTION_DAYS", 90, at_least(1))

# Beat starts each of these once a second. They run side by side, so a slow one delays no other.
TICK_TASKS = [
    "notifier.recover",
    "matches.fire_due",
    "campaigns.advance",
    "notifier.tick",
    "notifier.close_fanouts",
    "notifier.roll_up_stats",
]

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_celery_beat",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "config",
    "notifier",
    "matches",
    "campaigns",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "corsheaders.middleware.CorsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "config.site.middleware.AdminErrors",
    "config.site.middleware.AdminSessions",
    "notifier.monitoring.middleware.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "config.site.middleware.AdminUsers",
    "config.site.middleware.AdminMessages",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"
# A campaign's form has some 25 inputs for each language of each variant.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CSRF_TRUSTED_ORIGINS = origins("/".join(NOTIFIER_PUBLIC_URL.split("/")[:3]))

CORS_URLS_REGEX = "/me/"
CORS_ALLOWED_ORIGINS = [
    *CSRF_TRUSTED_ORIGINS,
    *optional("NOTIFIER_ALLOWED_ORIGINS", list[str](), origins),
]
CORS_ALLOW_HEADERS = ["authorization", "content-type", "if-none-match", "last-event-id"]
CORS_EXPOSE_HEADERS = ["ETag", "Link", "Retry-After"]

if optional("NOTIFIER_HTTPS", NOTIFIER_PUBLIC_URL.startswith("https:"), flag):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # Only the admin is redirected. Probes and callers inside the network may use plain HTTP.
    SECURE_REDIRECT_EXEMPT = [r"^(?!admin/)"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

_database = dj_database_url.parse(
    url("DATABASE_URL", "postgresql", "postgres"), conn_max_age=600, conn_health_checks=True
)
_session = {
    # On a table with no statistics yet, a 2 ms query looks costly enough to compile for 200 ms.
    "jit": "off",
    # Otherwise a prepared statement that takes arrays is planned afresh for each length.
    "plan_cache_mode": "force_generic_plan",
    # The server frees the locks of a machine that has vanished.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}
_database["OPTIONS"] = {
    "connect_timeout": 3,
    # `migrate` tells the sessions of older versions by this name.
    "fallback_application_name": f"notifier {VERSION}",
    # The system's own defaults notice dropped packets only after two hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
} | _database.get("OPTIONS", {})
DATABASES = {"default": {**_database, "ENGINE": "config.database", "SESSION": _session}}

CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": "notifier",
        "OPTIONS": {
            "pool_class": "notifier.runtime.redis_client.FailFastPool",
            "socket_timeout": 0.25,
            "socket_connect_timeout": 0.25,
        },
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "notifier.api.schema.Schema",
    "EXCEPTION_HANDLER": "notifier.api.problems.handle_exception",
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Notifier",
    "DESCRIPTION": "Tell a user something by push, email or SMS.",
    "VERSION": VERSION,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
}

_log_level = optional("NOTIFIER_LOG_LEVEL", "INFO", one_of("DEBUG", "INFO", "WARNING", "ERROR"))
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "notifier.monitoring.logs.JsonFormatter"}},
    "filters": {"repeats": {"()": "notifier.monitoring.logs.DropRepeats"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": "json", "filters": ["repeats"]}
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        **{app: {"level": _log_level} for app in ("config", "notifier", "matches", "campaigns")},
        # Without handlers of its own, Django mails no request to anyone.
        "django": {"handlers": [], "level": "WARNING"},
        # A caller's 4xx is the caller's to log.
        "django.request": {"level": "ERROR"},
    },
}
