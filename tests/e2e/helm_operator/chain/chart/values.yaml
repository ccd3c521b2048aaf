report: true
