"""A worker that knows a second kind of job. Run as a program, it is `fairshift worker` with that one addition."""

import time
from pathlib import Path

from fairshift_service.datasets.store import load_table
from fairshift_service.errors import Invalid
from fairshift_service.job_kinds import JOB_KINDS
from fairshift_service.settings import Settings
from fairshift_service.storage.tables import AuditRow, new_id
from fairshift_service.worker.main import run_worker


class RowCounting:
    """Counts a data set's rows, once the file that its spec names under `wait_for` exists."""

    def warm_up(self):
        pass

    def load(self, database, spec):
        return load_table(database, spec["dataset"]).frame, spec

    def compute(self, inputs, progress):
        frame, spec = inputs
        progress("counting", 0.5)
        while not Path(spec.get("wait_for", ".")).exists():
            time.sleep(0.05)
        return len(frame)

    def publish(self, session, job, result):
        session.add(AuditRow(id=new_id("audit"), dataset_id=job.spec["dataset"], result={job.id: result}))
        session.flush()
        if job.spec.get("refuse"):
            raise Invalid("repeated_parameter", field="refuse")


if __name__ == "__main__":
    import row_counting  # the job's process can import this file by its name, but not as __main__

    run_worker(Settings(), {**JOB_KINDS, "row_counting": row_counting.RowCounting()})
