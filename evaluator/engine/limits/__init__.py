"""When an attempt may be sent: limits that are stated or learned, and pauses in an outage."""
