"""Every kind of job that workers run. `app` lists the features' routes, and this lists their jobs."""

from fairshift_service.audits.store import AUDIT, Auditing
from fairshift_service.jobs.kind import JobKinds
from fairshift_service.jobs.schemas import PORTFOLIO_REPORT
from fairshift_service.jobs.training import TRAINING, Training
from fairshift_service.portfolios.reports import Reporting
from fairshift_service.searches.fitting import Fitting
from fairshift_service.searches.store import CANDIDATE_KIND

JOB_KINDS: JobKinds = {
    TRAINING: Training(),
    CANDIDATE_KIND: Fitting(),
    AUDIT: Auditing(),
    PORTFOLIO_REPORT: Reporting(),
}
