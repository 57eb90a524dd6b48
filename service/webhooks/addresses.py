"""Which addresses a webhook may be sent to."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_NAT64 = IPv6Network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """False for loopback, private, link-local, shared, multicast and reserved addresses."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if inner := _carried(ip):
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _carried(ip: IPv6Address) -> IPv4Address | None:
    """The IPv4 address that packets sent to this one would end up at."""
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour


def is_plainly_private(host: str) -> bool:
    """What can be told from a URL's host without looking it up."""
    try:
        return not is_public(host.strip("[]"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
