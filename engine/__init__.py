"""Pure functions from a table and a spec to results. `job.Job` is the way in."""
