"""From records to results: tables, figures and the HTML report."""
