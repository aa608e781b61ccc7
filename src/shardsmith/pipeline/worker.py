"""What a job does: work through its share of a stage's stale tasks, and remake whatever it finds damaged."""

from collections import Counter
from pathlib import Path

from shardsmith.core.errors import UserError
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stage import Stage, Task
from shardsmith.store.damage import Damaged, Outdated
from shardsmith.store.runs import Progress, RunFolder

MOST_REMAKES = 3  # of one file


class Worker:
    def __init__(self, run: RunFolder, stage: str, number: int, threads: int) -> None:
        self.run, self.stage, self.number, self.threads = run, stage, number, threads
        self.plan, self.schedule = run.plan(), run.schedule()
        self.build = Build(self.plan)
        self._remakes: Counter[Path] = Counter()

    def work(self) -> None:
        if self.stage not in self.build.stages:  # it was named on the command line
            raise UserError(f"this config has no `{self.stage}` stage. Its stages are: {', '.join(self.build.stages)}")
        self.build.require_planned_versions(self.stage)
        while True:
            try:
                return self._work_through(self.build.stages[self.stage])
            except Damaged as damage:
                self._remake(damage.path)
            except Outdated:
                self.build = Build(self.plan)

    def _work_through(self, stage: Stage) -> None:
        # The longest first, so that short ones fill the cores at the end.
        tasks = sorted(stage.tasks(), key=lambda task: -task.bytes)
        jobs = max(1, self.schedule.stages[stage.name].count)
        own = [task for task in tasks[self.number :: jobs] if not stage.is_done(task)]
        self._report(stage, own, is_done=False)
        # On a cluster a job keeps to its share, since it asked for the time that its share takes.
        shares = self.schedule.share_tasks and jobs > 1
        for task in own:
            if not shares or self.run.claim(task.place, self.number):
                self._commit(stage, task)
        for task in reversed(tasks) if shares else ():
            if self.run.claim(task.place, self.number) and not stage.is_done(task):
                self._commit(stage, task)

    def _commit(self, stage: Stage, task: Task) -> None:
        stage.run(task, self.threads)
        self._report(stage, [task], is_done=True)

    def _report(self, stage: Stage, tasks: list[Task], is_done: bool) -> None:
        news = [Progress(stage.name, task.place, task.bytes, is_done) for task in tasks]
        self.run.report(f"{self.stage}-{self.number}", news)

    def _remake(self, path: Path) -> None:
        """Run the task that made the file, whichever stage it is of. Its own inputs may turn out damaged too."""
        print(f"{path} is missing or damaged, so it is made again.")
        while True:
            self._remakes[path] += 1
            if self._remakes[path] > MOST_REMAKES:
                raise UserError(f"{path} is damaged each time that it is written: check the disk, or change `cache`")
            path.unlink(missing_ok=True)
            try:
                if owner := self._owner_of(path):
                    self._commit(*owner)
                break
            except Damaged as damage:
                if damage.path != path:
                    self._remake(damage.path)
                    self._remakes[path] -= 1
            except Outdated:
                break
        self.build = Build(self.plan)

    def _owner_of(self, path: Path) -> tuple[Stage, Task] | None:
        """None if the build no longer has a task of that name."""
        name = path.relative_to(self.build.cache.store).as_posix()
        for stage in self.build.stages.values():
            if name.startswith(f"{stage.folder_name()}/"):
                for task in stage.tasks():
                    if name.startswith((f"{task.place}.", f"{task.place}/")):
                        return stage, task
        return None
