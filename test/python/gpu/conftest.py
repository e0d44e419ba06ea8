from devices import silent_layers  # noqa: F401
