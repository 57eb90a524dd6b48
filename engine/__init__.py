"""Pure functions from a table and a spec to results. `job.JobRunner` is the way in."""
