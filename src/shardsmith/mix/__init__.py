"""The `mix` stage: how many copies of each training document are stored."""
