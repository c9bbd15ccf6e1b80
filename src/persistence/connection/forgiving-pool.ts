import pg from 'pg';

type Release = (destroy?: unknown) => void;
type Borrower = (error: Error | undefined, client: pg.PoolClient | undefined, release: Release) => void;

/**
 * A pool that ignores a second release. graphile-worker releases its listener twice when the connection drops just as
 * it stops, and pg's own pool then throws where nothing can catch it, which ends the process.
 */
export class ForgivingPool extends pg.Pool {
  override connect(): Promise<pg.PoolClient>;
  override connect(borrower: Borrower): void;
  override connect(borrower?: Borrower): Promise<pg.PoolClient> | void {
    if (!borrower) return super.connect();
    return super.connect((error, client, release) => {
      // With an error there is nothing to release, and pg may pass no `release`, whatever its types say.
      let isReleased = error !== undefined;
      borrower(error, client, (destroy) => {
        if (!isReleased) release(destroy);
        isReleased = true;
      });
    });
  }
}
