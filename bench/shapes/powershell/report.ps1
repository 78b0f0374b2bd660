# Makes, converts and formats objects. Each round has a script block of its own, which PowerShell compiles.
param([int]$Rounds)
$ErrorActionPreference = 'Stop'
foreach ($round in 1..$Rounds) {
    $price = [scriptblock]::Create("param(`$count) `$count * $round + [math]::Sqrt(`$count)")
    1..40 | ForEach-Object { [pscustomobject]@{ Id = $_; Customer = "customer$($_ % 7)"; Amount = & $price $_ } } |
        ConvertTo-Json | ConvertFrom-Json | ConvertTo-Csv | ConvertFrom-Csv |
        Where-Object Customer -Match '[1-5]$' | Sort-Object Amount | Group-Object Customer |
        Format-Table | Out-String | Out-Null
}
