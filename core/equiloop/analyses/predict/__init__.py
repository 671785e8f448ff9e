"""The shifts under an intervention that was not run."""
