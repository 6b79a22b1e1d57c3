"""The programs that use Ferrule from Python: with threads, and inside asyncio."""
