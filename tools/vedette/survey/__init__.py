"""Before and after installing: where a site will see, and how its sensors really point."""
