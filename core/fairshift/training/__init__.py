"""From tables and a spec to a model and its report: the plan, the fit and the whole job."""
