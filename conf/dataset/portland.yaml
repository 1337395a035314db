# The lecture's eight Portland houses: size and bedrooms against price in $1000s.
name: portland
function: gdlab.data.builtin:portland
