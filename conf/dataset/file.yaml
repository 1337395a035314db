# Your own table: CSV and other text, Excel, Parquet, NumPy or LIBSVM.
name: file
path: null
categorical: []   # columns to one-hot as they are written, even if they hold numbers

# null means that gdlab works it out.
format: null      # csv, tsv, whitespace, xlsx, parquet, npy, npz or libsvm
sheet: null       # a workbook's sheet, by name or counted from 1
separator: null   # comma, semicolon, tab, pipe, whitespace or one character
decimal: null     # point or comma
header: null      # true, false or the number of the row that names the columns
footer: null      # how many rows at the end are not data
encoding: utf-8   # or cp1252, utf-16, ...
