"""Random instances, sweeps over them, and reports of sweeps."""
