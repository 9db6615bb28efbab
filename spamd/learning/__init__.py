"""Every change to the ledger: teaching, importing, undoing and expiring lessons."""
