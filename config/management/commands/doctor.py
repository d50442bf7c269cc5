import sys
from typing import Any

from django.core.management import BaseCommand

from notifier.monitoring import doctor


class Command(BaseCommand):
    help = "Check settings, services, provider accounts and workers. Exits 1 on a fault."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        areas = doctor.examine()
        for area, findings in areas.items():
            if findings is None:
                self.stdout.write(f"skipped  {area}: needs PostgreSQL and Redis")
            elif not findings:
                self.stdout.write(f"{self.style.SUCCESS('ok')}       {area}")
            for finding in findings or ():
                mark = (
                    self.style.WARNING("warning") if finding.minor else self.style.ERROR("FAULT  ")
                )
                self.stdout.write(f"{mark}  {area}: {finding.fault}\n         {finding.remedy}")
        if any(found is None or not all(f.minor for f in found) for found in areas.values()):
            sys.exit(1)
