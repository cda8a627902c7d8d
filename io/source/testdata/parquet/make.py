"""Writes the Parquet fixtures with implementations other than the one that reads them.

Run it in this folder: python make.py. The committed files came from pyarrow 25.0.0 and DuckDB 1.5.1.
The expected rows are typed out in parquet_test.go.
"""
import datetime as dt
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def write(name, columns, **options):
    pq.write_table(pa.table(columns), name + ".parquet", store_schema=False, **options)


message = pa.struct([("role", pa.string()), ("content", pa.string())])
nested = {
    "prompt": ['Café "x"\n', None, ""],
    "messages": pa.array([[{"role": "user", "content": "hi"}, None, {"role": "a"}], None, []], pa.list_(message)),
    "grid": pa.array([[[1, None], [], None, [2]], [[]], None], pa.list_(pa.list_(pa.int64()))),
    "meta": [{"tags": ["a", "b"], "by": {"name": "Ann"}}, {"tags": None, "by": None}, None],
    "counts": pa.array([[("x", [1, 2]), ("y", None)], [], None], pa.map_(pa.string(), pa.list_(pa.int32()))),
    "names": pa.array([[(1, "one")], None, [(-2, None)]], pa.map_(pa.int32(), pa.string())),
    "nothing": pa.nulls(3),
}
write("nested-snappy", nested)
write("nested-zstd-v2", nested, compression="zstd", data_page_version="2.0", row_group_size=2, use_dictionary=False)
write("nested-gzip-old", nested, compression="gzip", version="1.0", use_compliant_nested_type=False, row_group_size=1)
write("nested-lz4", nested, compression="lz4", data_page_size=1, write_batch_size=1, write_page_checksum=True)
write("nested-brotli", nested, compression="brotli")

write("numbers", {
    "i8": pa.array([-128, 127], pa.int8()),
    "i64": [-(2**63), 2**53 + 1],
    "u32": pa.array([2**32 - 1, 0], pa.uint32()),
    "u64": pa.array([2**64 - 1, 0], pa.uint64()),
    "f16": pa.array([-1.5, 2.0**-24]).cast(pa.float16()),
    "f32": pa.array([0.1, float("inf")], pa.float32()),
    "f64": [1e300, float("nan")],
    "price": pa.array([Decimal("-0.05"), Decimal("12.50")], pa.decimal128(5, 2)),
    "wide": pa.array([Decimal("-12345678901234567890123456789.000000001"), Decimal(0)], pa.decimal128(38, 9)),
    "flag": [True, False],
    "blob": [b"\x00\xff\x10", "text é".encode()],
})

moments = [dt.datetime(2024, 2, 29, 12, 30, 5, 123000), dt.datetime(1969, 12, 31, 23, 59, 59, 500000)]
write("times", {
    "day": [dt.date(2024, 2, 29), dt.date(1, 1, 1)],
    "clock": [dt.time(23, 59, 1, 5), dt.time(0)],
    "local": pa.array(moments, pa.timestamp("ms")),
    "utc": pa.array(moments, pa.timestamp("ns", "UTC")),
})
write("int96", {"at": moments}, use_deprecated_int96_timestamps=True)

write("broken-rows", {
    "text": pa.array([b"caf\xe9", b"ok", b"ok"]).view(pa.string()),
    "map": pa.array([[], [("k", 1), ("k", 2)], [("k", 1)]], pa.map_(pa.string(), pa.int8())),
})
write("no-rows", {"prompt": pa.array([], pa.string())})
write("huge-row", {"prompt": ["small", "a" * (200 << 20)]}, compression="brotli", row_group_size=1)

duckdb.sql("""COPY (SELECT * FROM (VALUES
    (uuid '123e4567-e89b-12d3-a456-426614174000', '{"a": [1.50,\n null]}'::JSON, INTERVAL '14 months 3 days 1.5 seconds',
     -1.5::DECIMAL(4,1), 7::DECIMAL(18,0), 'b'::ENUM('a', 'b'), [{'k': MAP {'x': 1}}], TIMESTAMPTZ '2024-01-02 03:04:05+02'),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
) t(id, doc, span, small, whole, kind, deep, "at")) TO 'duckdb.parquet'""")
