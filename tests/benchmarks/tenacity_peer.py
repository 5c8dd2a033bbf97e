"""Many waits with tenacity and one httpx client, storing nothing: tenacity_peer.py URL LOOPS INTERVAL IN_FLIGHT"""

import asyncio
import sys

import httpx
import tenacity


async def wait_for_all(url, loops, interval, in_flight):
    turns = asyncio.Semaphore(in_flight)

    @tenacity.retry(
        wait=tenacity.wait_fixed(interval),
        stop=tenacity.stop_after_delay(600),
        retry=tenacity.retry_if_result(lambda status: status != "done") | tenacity.retry_if_exception_type(),
    )
    async def wait_for(number):
        async with turns:
            return (await client.get(f"{url}{number}")).json()["status"]

    async def begin(number):
        await asyncio.sleep(interval * number / loops)
        await wait_for(number)

    async with httpx.AsyncClient(trust_env=False) as client:
        await asyncio.gather(*map(begin, range(loops)))


if __name__ == "__main__":
    asyncio.run(wait_for_all(sys.argv[1], *map(int, sys.argv[2:])))
