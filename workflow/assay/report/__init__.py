"""results/report.html: one offline page over whichever harnesses have results."""
