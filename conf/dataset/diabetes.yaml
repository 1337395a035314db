# 442 patients: ten unscaled measurements against disease progression a year later.
name: diabetes
function: gdlab.data.builtin:diabetes
