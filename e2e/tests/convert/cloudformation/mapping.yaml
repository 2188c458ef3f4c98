images:
  ami-0123456789abcdef0: tiny
  ami-0fedcba9876543210: debian-stock
flavors:
  t3.micro: m1.tiny
