"""Many users on one pretend host, for the tests and benchmarks of reservations."""
