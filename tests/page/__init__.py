"""As a package, these tests can share one daemon."""
