"""One module for each objective. It defines `Settings` and `Builder`, and is named in `config/objective.py`."""
