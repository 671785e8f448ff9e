"""Ray actors that run the units of a job."""
