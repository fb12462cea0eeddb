#!/bin/sh
# Starts PostgreSQL as its image is documented to: the variables count only while the data folder is new.
set -eu
user=${POSTGRES_USER:-postgres}
database=${POSTGRES_DB:-$user}
mkdir -p "$PGDATA"
# kubelet opens a volume to its group, which the server refuses.
chmod 00700 "$PGDATA"

if [ ! -s "$PGDATA/PG_VERSION" ]; then
  printf '%s\n' "${POSTGRES_PASSWORD:?}" >/tmp/password
  initdb --no-sync --username "$user" --pwfile /tmp/password --auth scram-sha-256
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  [ "$database" = postgres ] || echo "CREATE DATABASE \"$database\"" | postgres --single postgres
fi
exec postgres -c listen_addresses='*'
