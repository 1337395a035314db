# Your own table: CSV and other text, Excel, Parquet, NumPy, LIBSVM or ARFF.
name: file
path: null
categorical: []   # columns to one-hot as they are written, even if they hold numbers

# null means that gdlab works it out.
format: null      # csv, tsv, whitespace, xlsx, parquet, npy, npz, libsvm or arff
sheet: null       # a workbook's sheet, by name or counted from 1
separator: null   # comma, semicolon, tab, pipe, whitespace or one character
decimal: null     # point or comma
header: null      # true, false or the number of the row that names the columns
footer: null      # how many rows at the end are not data
comments: null    # skip or keep the rows that start with #, % or //
totals: null      # skip or keep the rows that are labelled as totals
encoding: utf-8   # UTF-16 and Windows text are recognised too; or name any codec
