/ENTRY(json_format)/a\
    ENTRY(trial_format) \\
