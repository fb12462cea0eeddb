#!/bin/sh
# Starts MySQL as its image is documented to: the variables count only while the data folder is new.
set -eu
data=/var/lib/mysql previous=
for argument; do
  [ "$previous" != --datadir ] || data=$argument
  previous=$argument
done
# The data need not survive a power cut, and waiting for a shared disk would be most of the first start.
set -- --no-defaults --socket=/tmp/mysql.sock --mysqlx=OFF --skip-name-resolve --performance-schema=OFF \
  --innodb-flush-method=nosync --innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=OFF \
  --innodb-redo-log-capacity=16M --innodb-log-writer-threads=OFF "$@"

if [ ! -d "$data/mysql" ]; then
  if [ -z "${MYSQL_ROOT_PASSWORD:-}${MYSQL_ALLOW_EMPTY_PASSWORD:-}" ]; then
    echo "neither MYSQL_ROOT_PASSWORD nor MYSQL_ALLOW_EMPTY_PASSWORD is set" >&2
    exit 1
  fi
  password=$(printf %s "${MYSQL_ROOT_PASSWORD:-}" | sed "s/[\\\\']/\\\\&/g")
  cat >/tmp/first.sql <<END
ALTER USER root@localhost IDENTIFIED BY '$password';
CREATE USER root@'%' IDENTIFIED BY '$password';
GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
${MYSQL_DATABASE:+CREATE DATABASE $MYSQL_DATABASE;}
END
  mysqld "$@" --initialize-insecure --init-file=/tmp/first.sql
fi
exec mysqld "$@"
