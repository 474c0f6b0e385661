"""Teaching by driving: a mission, and a site map for a robot that has no other source of a fix."""

import time
from collections.abc import Callable

from fleetfoot.errors import InputError
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import TeachingStatus
from fleetfoot.missions.mission import Mission, mission_toml
from fleetfoot.missions.report import Event
from fleetfoot.missions.teaching import Teacher
from fleetfoot.runtime.archive import Archive, Held
from fleetfoot.runtime.disk import Disk
from fleetfoot.runtime.premises import Premises
from fleetfoot.site.builder import Taught
from fleetfoot.site.localiser import Localiser


class Lessons:
    """Runs on the event loop. A lesson outlasts changes of control, but not a restart."""

    def __init__(
        self,
        site: Localiser,
        premises: Premises,
        archive: Archive,
        disk: Disk,
        tell: Callable[[Event], None],
    ) -> None:
        self._site, self._premises, self._archive = site, premises, archive
        self._disk, self._tell = disk, tell
        self._teacher: Teacher | None = None
        self._taught: Taught | None = None
        """The finished map, kept in case saving it has to be tried again."""

    def status(self) -> TeachingStatus | None:
        if (teacher := self._teacher) is None:
            return None
        return TeachingStatus(
            name=teacher.name,
            stops=tuple(mark.pose for mark in teacher.marks),
            distance_m=teacher.distance_m,
            mapping=self._site.mapping,
        )

    def start(self, name: str, operator: str) -> None:
        archive, fix = self._archive, self._site.fix
        if self._teacher is not None:
            raise RefusedError("not_now", f"{self._teacher.name} is being taught; end that first")
        if name in archive.missions:
            raise RefusedError("conflict", f"there is a mission named {name}; delete it first")
        archive.check_room(name)
        mapping = self._site.map is None and fix.source != "localiser"
        # A new origin would put whatever is stored in the wrong place.
        if not fix.usable and (not mapping or archive.zones or archive.missions):
            raise RefusedError("not_now", f"cannot teach {name}: {fix.reason}")
        with self._premises.at_rest():
            if mapping:
                self._site.start_mapping(time.monotonic())
        self._teacher = Teacher(name)
        self._tell(Event(kind="teaching", text=f"{operator} is teaching {name}", mission=name))

    def note(self) -> None:
        if self._teacher is not None and self._taught is None and not self._premises.changing:
            self._teacher.note(time.monotonic(), self._site.fix)

    def mark(self, name: str, dwell_s: float | None, operator: str) -> None:
        teacher = self._lesson()
        if self._taught is not None or self._premises.changing:
            raise RefusedError("not_now", f"{teacher.name} is being saved")
        name = teacher.mark(time.monotonic(), self._site.fix, name, dwell_s)
        self._tell(Event(kind="marked", text=f"{operator} marked {name}", mission=teacher.name))

    async def end(self, save: bool, operator: str) -> None:
        teacher = self._lesson()
        with self._premises.at_rest():
            if save:
                kind, text = (
                    "taught",
                    f"{operator} taught {teacher.name}{await self._save(teacher)}",
                )
            else:
                kind, text = "discarded", f"{operator} discarded {teacher.name}"
                self._site.cancel_mapping()
                if self._taught is not None and self._archive.map is None:
                    self._site.use(None)
            self._teacher = self._taught = None
        self._tell(Event(kind=kind, text=text, mission=teacher.name))

    async def _save(self, teacher: Teacher) -> str:
        """Returns what there is to say of the map."""
        teacher.check()
        note, archive = "", self._archive
        if self._site.mapping:
            try:
                self._taught = await self._premises.matching.finish_mapping()
            except InputError as error:
                # In the open the mission is still worth having, by odometry from a known spot.
                note, pose = f"; {error}", self._site.fix.pose
                self._site.cancel_mapping()
                if pose is not None:
                    self._site.seed(pose)
        if (taught := self._taught) is not None:
            await self._premises.keep_map(taught.map)
            note = ", and a site map with it"

        def write() -> Held[Mission | InputError]:
            mission = teacher.mission(taught.moved) if taught else teacher.mission()
            return archive.write_mission(teacher.name, mission_toml(mission))

        archive.missions[teacher.name] = await self._disk.do(write)
        return note

    def _lesson(self) -> Teacher:
        if self._teacher is None:
            raise RefusedError("not_now", "no mission is being taught")
        return self._teacher
