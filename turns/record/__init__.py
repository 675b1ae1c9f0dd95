"""Events, outcomes and the fold that makes turns of them. Pure: no Django, no clock."""
