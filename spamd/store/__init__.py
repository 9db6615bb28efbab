"""The ledger of lessons and the counts that are its sum, in Redis, SQLite or memory."""
