"""DuckDB reads the index that incident-search.mjs made, as the Iceberg table that it is. Start `serac serve` first.

    pip install duckdb
    python examples/read-with-duckdb.py [server's URL]
"""

import sys

import duckdb

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:7420"
endpoint = f"{url}/iceberg".replace("'", "''")  # ATTACH takes no parameters.

database = duckdb.connect()
database.execute("INSTALL iceberg; LOAD iceberg")  # The first run downloads the extension.
database.execute(f"ATTACH 'examples' AS serac (TYPE iceberg, ENDPOINT '{endpoint}', AUTHORIZATION_TYPE 'none')")

print("Incidents by customer:")
database.sql("""
    SELECT customer, count(*) AS incidents, count(*) FILTER (severity = 1) AS critical, max(opened) AS latest
    FROM serac.vectors.incidents
    GROUP BY customer ORDER BY customer
""").show()

# The vectors are a column too.
print("The most alike incidents of different customers:")
database.sql("""
    SELECT a.key AS one, b.key AS other, round(list_cosine_similarity(a.vector, b.vector)::double, 2) AS cosine
    FROM serac.vectors.incidents a JOIN serac.vectors.incidents b ON a.key < b.key AND a.customer <> b.customer
    ORDER BY list_cosine_similarity(a.vector, b.vector) DESC LIMIT 3
""").show()
