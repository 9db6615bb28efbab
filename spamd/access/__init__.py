"""Who may do what: the scope of a caller, and the tokens that stand for one."""
