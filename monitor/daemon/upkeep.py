"""All that goes by the wall clock: silence, the end of shelving, retention and room on the disk."""

import time

from monitor.alarms.events import Finding
from monitor.daemon.site import Site
from monitor.daemon.unit import Unit
from monitor.journal import retention


class Upkeep:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.shortage: str | None = self._measure_room()
        """Why samples are not even tried."""
        self._listening_since = time.monotonic()

    @property
    def storage_problem(self) -> str | None:
        return self.shortage or self.site.write_error

    def run(self) -> bool:
        """Do what is due. Return whether retention has more to delete."""
        self.shortage = self._measure_room()
        if self.storage_problem:
            self._listening_since = time.monotonic()  # a unit whose samples are refused is not silent
        more = self._prune()
        self._report_storage()
        self._watch_clock()
        return more

    def _measure_room(self) -> str | None:
        self.free_bytes = self.site.journal.free_bytes()
        if (free := self.free_bytes / 1e6) >= self.site.config.retention.min_free_megabytes:
            return None
        return f"the disk of the daemon's state folder is full, with {free:.0f} MB left. Free some space."

    def _report_storage(self) -> None:
        problem = self.storage_problem
        if bool(problem) != bool(self.site.board.active("storage")):
            with self.site.changing("") as (out, board):
                if problem:
                    message = f"Samples are being refused: {problem}"
                    finding = Finding(category="system", message=message, priority="critical")
                    board.activate(out, "storage", finding, None)
                else:
                    board.clear(out, "storage", None)

    def _watch_clock(self) -> None:
        site, now, uptime = self.site, time.time(), time.monotonic()

        def fell_silent(unit: Unit) -> bool:
            quiet = uptime - max(unit.heard, self._listening_since)
            return quiet > unit.profile.silence_seconds and not unit.board.active("silence")

        due = [
            u
            for u in site.units.values()
            if fell_silent(u) or (u.board.shelves and u.board.expired_shelves(now))
        ]
        if not (due or site.board.expired_shelves(now)):
            return
        with site.transaction() as out:
            site.board.expire_shelves(out)
            for unit in due:
                site.touched.add(unit.name)
                unit.board.expire_shelves(out)
                if fell_silent(unit):
                    finding = unit.profile.findings.silence(unit.profile.silence_seconds)
                    unit.board.activate(out, "silence", finding, None)
                unit.save()

    def _prune(self) -> bool:
        site = self.site
        if (surplus := retention.find_surplus(site.journal, site.config.retention, time.time())) is None:
            return False
        with site.transaction():
            lost = retention.prune(site.journal, surplus)
            for unit in site.units.values():
                if unit.number in lost and lost[unit.number] > unit.saved_until:
                    site.touched.add(unit.name)
                    unit.save()  # its checkpoint depended on those samples
        return True
