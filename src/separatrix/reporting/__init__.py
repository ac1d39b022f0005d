"""Tables, plots, manuscript files and the HTML report."""
