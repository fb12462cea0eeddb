apiVersion: kfctl/v1
kind: Credentials
credentials:
  cookie-secret:
    value: otglhv3yonfr2zdgqg5qmdvksbotgmmu
    applied: true
  dex-client-id:
    value: page7pbyzqj3bmzdzgx6baclwa5ifbch
    applied: true
  dex-client-secret:
    value: kk65def7j4rsz6zg47oeh3xz2f2ivf3r
    applied: true
  login/ana@example.com:
    value: $2a$10$HoHvEeMCtA3mtykPSb.i8eA5By.FgcfoveqBWxEMu5iM7Jwsf8Fj2
    password: lkmfx7mlyxbtpt64thf2
    applied: true
  login/user@example.com:
    value: $2a$10$a3z9dOYXRiNt5yqLldWwLOwbe6/VHIcMEpZN1sqUXxzHex4gce9tu
    password: mztdhajrbc2thshig26h
    applied: true
  object-store-access-key:
    value: 6mgtrbys7n6axsb2hqru
    applied: true
  object-store-secret-key:
    value: qbrrpizsioxslrwmoelpyfjtrrfokeqo
    applied: true
  pipelines-mysql-password:
    value: vqewhh3ghbmv2gioxvupsqj2iwmgjohn
    applied: true
