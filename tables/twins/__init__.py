"""Makes a listing of sm_30 code from its sm_35 twin."""
