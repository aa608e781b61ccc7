"""One module for each objective. It defines `Builder`, and has a line in the table in `config/objective.py`."""
