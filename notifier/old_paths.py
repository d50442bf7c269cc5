"""Keeps the import paths of released versions working. Notifier's own code uses none of them.

An old path gives the very same module as the new one, so state and patches are shared.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Where each module is now, or with `module:name`, each name that has left its module.
MOVED = {
    "campaigns.audiences": "campaigns.targeting.audiences",
    "campaigns.conditions": "campaigns.targeting.conditions",
    "campaigns.editing": "campaigns.managing.editing",
    "campaigns.estimates": "campaigns.checking.estimates",
    "campaigns.first_wave": "campaigns.sending.first_wave",
    "campaigns.guards": "campaigns.checking.guards",
    "campaigns.hooks": "campaigns.apps",
    "campaigns.lifecycle": "campaigns.managing.lifecycle",
    "campaigns.local_times": "campaigns.targeting.local_times",
    "campaigns.pacing": "campaigns.sending.pacing",
    "campaigns.previews": "campaigns.checking.previews",
    "campaigns.progress": "campaigns.sending.progress",
    "campaigns.pruning": "campaigns.managing.pruning",
    "campaigns.retrying": "campaigns.sending.retrying",
    "campaigns.running": "campaigns.managing.running",
    "campaigns.selection": "campaigns.targeting.selection",
    "campaigns.surveys": "campaigns.sending.surveys",
    "campaigns.waves": "campaigns.sending.waves",
    "matches.hooks": "matches.apps",
    "notifier.allowance": "notifier.accounts.allowance",
    "notifier.api.fields": "notifier.validation.fields",
    "notifier.api_keys": "notifier.api.api_keys",
    "notifier.builtin_types": "notifier.wording.builtin_types",
    "notifier.callbacks.tasks": "notifier.tasks",
    "notifier.content": "notifier.channels.content",
    "notifier.dead_letters": "notifier.sending.dead_letters",
    "notifier.documents": "notifier.notifications.documents",
    "notifier.fanout.audiences": "notifier.notifications.audiences",
    "notifier.fanout.lifecycle": "notifier.fanout.control",
    "notifier.history": "notifier.notifications.history",
    "notifier.imports.cells": "notifier.imports.files.cells",
    "notifier.imports.encodings": "notifier.imports.files.tables",
    "notifier.imports.ids": "notifier.imports.loading.ids",
    "notifier.imports.lines": "notifier.imports.files.lines",
    "notifier.imports.objects": "notifier.imports.files.objects",
    "notifier.imports.people": "notifier.imports.loading.people",
    "notifier.imports.read_ahead": "notifier.imports.loading.read_ahead",
    "notifier.imports.reports": "notifier.imports.files.reports",
    "notifier.imports.rows": "notifier.imports.files.rows",
    "notifier.imports.separated": "notifier.imports.files.separated",
    "notifier.imports.staging": "notifier.imports.loading.staging",
    "notifier.imports.tables": "notifier.imports.files.tables",
    "notifier.imports.tasks": "notifier.tasks",
    "notifier.imports.users": "notifier.imports.loading.users",
    "notifier.intake": "notifier.notifications.intake",
    "notifier.keys": "notifier.delivery_keys",
    "notifier.memo": "notifier.runtime.memo",
    "notifier.monitoring.journal": "notifier.sending.journal",
    "notifier.notification_types": "notifier.wording.notification_types",
    "notifier.partitions": "notifier.deliveries.partitions",
    "notifier.pools": "notifier.runtime.pools",
    "notifier.preferences": "notifier.people.preferences",
    "notifier.presence": "notifier.runtime.presence",
    "notifier.quiet_hours": "notifier.people.quiet_hours",
    "notifier.receipts": "notifier.sending.receipts",
    "notifier.recipients": "notifier.people.recipients",
    "notifier.redis_client": "notifier.runtime.redis_client",
    "notifier.rendering": "notifier.wording.rendering",
    "notifier.retention": "notifier.housekeeping.retention",
    "notifier.segments": "notifier.channels.segments",
    "notifier.sending.compose": "notifier.notifications.compose",
    "notifier.sending.people": "notifier.people.contacts",
    "notifier.settling": "notifier.notifications.settling",
    "notifier.stopping": "notifier.notifications.stopping",
    "notifier.storable": "notifier.validation.storable",
    "notifier.suppressions": "notifier.people.suppressions",
    "notifier.sweeping": "notifier.housekeeping.sweeping",
    "notifier.template_values": "notifier.wording.template_values",
    "notifier.tick": "notifier.rounds",
    "notifier.tidying": "notifier.rounds",
    "notifier.unsubscribe_links": "notifier.people.unsubscribe_links",
    "notifier.values": "notifier.validation.values",
    "notifier.waking": "notifier.runtime.waking",
    "notifier.wordings": "notifier.wording.wordings",
    "campaigns.admin.campaigns:latest_campaigns": "campaigns.admin.panel:latest_campaigns",
    "campaigns.admin.forms:TestForm": "campaigns.admin.testers_form:TestForm",
    "campaigns.admin.shown:start_question": "campaigns.admin.questions:start",
    "campaigns.api.requests:Condition": "campaigns.api.audiences:Condition",
    "campaigns.conditions:as_sql": "campaigns.targeting.condition_sql:of",
    "campaigns.lists.membership:COLUMNS": "campaigns.lists.reading:COLUMNS",
    "campaigns.lists.membership:Numbered": "campaigns.lists.reading:Entry",
    "campaigns.lists.membership:read": "campaigns.lists.reading:read",
    "campaigns.lists.membership:Report": "campaigns.lists.membership:ListCounts",
    "campaigns.retrying:MENDABLE": "notifier.fanout.control:MENDABLE",
    "matches.audiences:FACT_NAMES": "matches.variables:FACTS",
    "matches.audiences:ONE_DAY": "matches.owed:ONE_DAY",
    "matches.entry_files:Report": "matches.entry_files:EntryCounts",
    "notifier.admin.base:BULK_LIMIT": "notifier.admin.pressing:BULK_LIMIT",
    "notifier.admin.support.missed:Answer": "notifier.admin.support.missed:Explanation",
    "notifier.api.counts:document": "notifier.api.counts:Counts.of",
    "notifier.api.notifications:Delivery": "notifier.notifications.documents:Delivery",
    "notifier.api.notifications:HistoryLine": "notifier.notifications.documents:HistoryLine",
    "notifier.api.notifications:Notification": "notifier.notifications.documents:Notification",
    "notifier.api.schema:Problem": "notifier.api.problems:Problem",
    "notifier.callbacks.posting:Answer": "notifier.callbacks.posting:PostResult",
    "notifier.documents:USER_SECTIONS": "notifier.people.documents:USER_SECTIONS",
    "notifier.documents:device": "notifier.people.documents:device",
    "notifier.documents:moment": "notifier.validation.fields:moment",
    "notifier.documents:preferences_in_effect": "notifier.people.documents:preferences_in_effect",
    "notifier.fanout.lifecycle:end_due": "notifier.fanout.ending:end_due",
    "notifier.imports.users:Report": "notifier.imports.loading.users:ImportCounts",
    "notifier.intake:MAX_DATA_BYTES": "notifier.notifications.data_check:MAX_DATA_BYTES",
    "notifier.monitoring.latency:add": "notifier.sending.latency:add",
    "notifier.monitoring.latency:observe": "notifier.sending.latency:observe",
    "notifier.rendering:FUEL": "notifier.wording.engine.running:FUEL",
    "notifier.rendering:MAX_EMAIL_CHARACTERS": "notifier.channels.email:MAX_CHARACTERS",
    "notifier.rendering:MAX_PUSH_BYTES": "notifier.channels.push:MAX_BYTES",
    "notifier.rendering:MAX_SMS_CHARACTERS": "notifier.channels.sms:MAX_CHARACTERS",
    "notifier.stopping:hurry": "notifier.notifications.work_list:hurry",
}

# The same for names, by the module that is asked for them.
_NAMES: dict[str, dict[str, str]] = {}
for _old, _new in MOVED.items():
    _module, _, _name = _old.partition(":")
    if _name:
        _NAMES.setdefault(MOVED.get(_module, _module), {})[_name] = _new


class _Alias(Loader):
    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is under its name once the loader has run.
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)

        def find(name: str) -> Any:
            if name not in _NAMES[module.__name__]:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return resolve_name(_NAMES[module.__name__][name])

        vars(module)["__getattr__"] = find


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in MOVED:
            return ModuleSpec(name, _Alias())
        if name in _NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
            return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
