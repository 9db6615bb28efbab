"""The values of `Features.groups`. The body takes one for each passage, from BODY upwards."""

HEADER, SENDER, SUBJECT, MARKUP, LINKS, STRUCTURE, BODY = range(7)
GROUPS = 48
PASSAGE_BYTES = 256
