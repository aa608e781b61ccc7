"""A module for each line of `LAYOUTS` in `config/export.py`, with `write(data, export, folder)`."""
