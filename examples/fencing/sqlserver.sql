-- The fencing guard for SQL Server and Azure SQL. docs/fencing.md says how to use it.

CREATE TABLE dbo.SignalboxFence (
    LockName nvarchar(400) COLLATE Latin1_General_100_CI_AS NOT NULL PRIMARY KEY,
    Token    bigint NOT NULL
);
GO

CREATE PROCEDURE dbo.SignalboxGuard @LockName nvarchar(400), @Token bigint
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;

    IF @@TRANCOUNT = 0
        THROW 50001, 'Call SignalboxGuard inside the transaction that writes.', 1;
    IF @Token IS NULL
        THROW 50002, 'There is no token: this run does not hold the lock.', 1;

    -- The key stays locked until the transaction ends, so no newer holder can
    -- slip in between this check and the caller's writes.
    DECLARE @Newest bigint =
        (SELECT Token FROM dbo.SignalboxFence WITH (UPDLOCK, HOLDLOCK) WHERE LockName = @LockName);

    IF @Newest > @Token
        THROW 50003, 'Stale token: a newer holder has written.', 1;

    IF @Newest IS NULL
        INSERT dbo.SignalboxFence (LockName, Token) VALUES (@LockName, @Token);
    ELSE
        UPDATE dbo.SignalboxFence SET Token = @Token WHERE LockName = @LockName;
END
GO
