# Tasks on the tables of test_drafts.py, each with plain code for its answer. `o` is orders, `r` is
# regions, and `day` is o.ordered_on.dt. A change is told by the table `o` that it leaves.
questions:
  How many orders are from the North?: (o.region == 'North').sum()
  How many orders are not from the North?: (o.region != 'North').sum()
  Count the orders from North, South or East.: (o.region != 'West').sum()
  What is the total units in North and South?: o[o.region.isin(['North', 'South'])].units.sum()
  What is the mean price except North and South?: o[o.region.isin(['East', 'West'])].price.mean()
  What's the median price for women?: o[o.sex == 'F'].price.median()
  What is the mean price of returned orders?: o[o.returned == 'yes'].price.mean()
  What is the total price of orders not returned?: o[o.returned == 'no'].price.sum()
  What is the mean price of students in the North?: o[o.region == 'North'].price.mean()
  How many orders have a price of 50 or more?: (o.price >= 50).sum()
  How many orders have a price of at most 50?: (o.price <= 50).sum()
  How many orders have a price between 20 and 40?: o.price.between(20, 40).sum()
  How many orders have units over 4 or a price under 15?: ((o.units > 4) | (o.price < 15)).sum()
  How many orders have 3 units?: (o.units == 3).sum()
  How many orders have units of 1 or 2?: (o.units < 3).sum()
  How many buyers are older than 60?: (o.age > 60).sum()
  How many buyers are over 60 years old?: (o.age > 60).sum()
  What is the mean price for buyers under 30?: o[o.age < 30].price.mean()
  How many orders have a cost above the price?: (o.cost > o.price).sum()
  How many orders have a lower cost than price?: (o.cost < o.price).sum()
  In how many rows is cost equal to price?: (o.cost == o.price).sum()
  In how many rows does cost differ from price?: (o.cost != o.price).sum()
  How many orders have a price above the median?: (o.price > o.price.median()).sum()
  How many orders have no discount?: o.discount.isna().sum()
  How many orders have a discount recorded?: o.discount.notna().sum()
  How many rows have at least one missing value?: o.isna().any(axis=1).sum()
  How many rows are complete?: len(o.dropna())
  How many customer names start with 'Ab'?: o.customer_name.str.startswith('Ab').sum()
  How many customer names end with 'ia'?: o.customer_name.str.endswith('ia').sum()
  How many notes mention 'late'?: o.note.str.contains('late', case=False).sum()
  How many notes contain 'Late', case-sensitive?: o.note.str.contains('Late').sum()
  How many orders were ordered in March 2021?: ((day.month == 3) & (day.year == 2021)).sum()
  What is the total price in 2021 or earlier?: o[day.year <= 2021].price.sum()
  What is the total price from 2021 onwards?: o[day.year >= 2021].price.sum()
  Total units from 2020 to 2021?: o[day.year <= 2021].units.sum()
  What is the mean price from June through August?: o[day.month.between(6, 8)].price.mean()
  What is the mean price from October 2020 through March 2021?: o[o.ordered_on.between('2020-10-01', '2021-03-31')].price.mean()
  What is the mean price between 2021-02-01 and 2021-05-31?: o[o.ordered_on.between('2021-02-01', '2021-05-31')].price.mean()
  What is the mean price since 1 June 2021?: o[o.ordered_on >= '2021-06-01'].price.mean()
  What is the mean price in the fourth quarter of 2020?: o[(day.quarter == 4) & (day.year == 2020)].price.mean()
  What is the mean price on weekends?: o[day.day_of_week > 4].price.mean()
  How many orders fell on a Monday?: (day.day_of_week == 0).sum()
  Which day of the week has the most orders?: day.day_name().value_counts().idxmax()
  Which year had the highest total price?: o.groupby(day.year).price.sum().idxmax()
  Which month has the lowest mean price? Give the month name.: o.groupby(day.month_name()).price.mean().idxmin()
  What is the median number of days from ordered_on to shipped_on?: (o.shipped_on - o.ordered_on).dt.days.median()
  What is the latest shipped_on?: o.shipped_on.max()
  What is the standard deviation of price?: o.price.std()
  What is the standard error of the mean of price?: o.price.sem()
  What is the kurtosis of price?: o.price.kurt()
  What is the 90th percentile of price?: o.price.quantile(0.9)
  What is the upper quartile of price?: o.price.quantile(0.75)
  What is the first quartile of price?: o.price.quantile(0.25)
  What is the interquartile range of price?: stats.iqr(o.price)
  What is the range of price?: np.ptp(o.price)
  What is the coefficient of variation of price?: o.price.std() / o.price.mean()
  What is the mean price weighted by units?: (o.price * o.units).sum() / o.units.sum()
  What is the total of price times units?: (o.price * o.units).sum()
  What is the mean of price / cost * 100?: (100 * o.price / o.cost).mean()
  What is the mean of (price - cost) / price?: (1 - o.cost / o.price).mean()
  What is the mean of (price + cost) / units?: ((o.price + o.cost) / o.units).mean()
  What is the mean absolute difference between price and cost?: (o.price - o.cost).abs().mean()
  What is the median cost as a percentage of price?: (100 * o.cost / o.price).median()
  What is the mean log10 of price?: np.log10(o.price).mean()
  What is the biggest rise in price from one row to the next?: o.sort_values('ordered_on').price.diff().max()
  What is the biggest drop in price from one row to the next?: -o.sort_values('ordered_on').price.diff().min()
  What is the highest 7-day rolling mean of price?: o.sort_values('ordered_on').price.rolling(7).mean().max()
  How many different items are there?: o['item'].nunique()
  What percentage of orders were returned?: 100 * (o.returned == 'yes').mean()
  What fraction of North orders have a price above 30?: (o[o.region == 'North'].price > 30).mean()
  Among women, what percentage bought on the web?: 100 * (o[o.sex == 'F'].channel == 'web').mean()
  What share of all units comes from the South?: o[o.region == 'South'].units.sum() / o.units.sum()
  Which region has the highest returned rate?: (o.returned == 'yes').groupby(o.region).mean().idxmax()
  Which region sold the most units?: o.groupby('region').units.sum().idxmax()
  Which channel has the lower mean price?: o.groupby('channel').price.mean().idxmin()
  Which channel has fewer orders?: o.channel.value_counts().idxmin()
  What is the most common item?: o['item'].value_counts().idxmax()
  Who paid the highest price?: o.customer_name[o.price.idxmax()]
  Who has the second highest price?: o.sort_values('price').customer_name.iloc[-2]
  What is the second highest price?: o.price.sort_values().iloc[-2]
  What are the lowest 3 prices?: sorted(o.price)[:3]
  Top 3 customer names by price: o.nlargest(3, 'price').customer_name.tolist()
  What is the mean price by region and channel?: o.groupby(['region', 'channel']).price.mean().tolist()
  Who had the fastest delivery time?: o.customer_name[o.delivery_time.idxmin()]
  List the names of the three customers with the highest price.: o.nlargest(3, 'price').customer_name.tolist()
  Order the regions by mean price, highest first.: o.groupby('region').price.mean().sort_values().index[::-1].tolist()
  What is the mean cost of the 10 orders with the highest price?: o.nlargest(10, 'price').cost.mean()
  Among items with at least 20 orders, which has the highest mean price?: o.groupby('item').price.agg(['size', 'mean']).query('size >= 20')['mean'].idxmax()
  How many items have more than 20 orders?: (o['item'].value_counts() > 20).sum()
  What is the mean number of orders per item?: o['item'].value_counts().mean()
  What is the total units per region?: o.groupby('region').units.sum().tolist()
  What is the highest price in each region?: o.groupby('region').price.max().tolist()
  How much higher is the mean price in the North than in the South?: o[o.region == 'North'].price.mean() - o[o.region == 'South'].price.mean()
  How much lower is the mean price in the North than in the South?: o[o.region == 'South'].price.mean() - o[o.region == 'North'].price.mean()
  How much higher is the mean price with units 1 than with 2?: o[o.units == 1].price.mean() - o[o.units == 2].price.mean()
  How many more orders came from the North than from the South?: (o.region == 'North').sum() - (o.region == 'South').sum()
  What is the ratio of the mean price of men to that of women?: o[o.sex == 'M'].price.mean() / o[o.sex == 'F'].price.mean()
  By what percent did total units grow from 2020 to 2021?: 100 * (o[day.year == 2021].units.sum() / o[day.year == 2020].units.sum() - 1)
  By how much did the mean price rise from 2020 to 2021?: o[day.year == 2021].price.mean() - o[day.year == 2020].price.mean()
  Which region had the biggest rise in total units from 2020 to 2021?: o.pivot_table('units', 'region', day.year, 'sum').diff(axis=1)[2021].idxmax()
  Which region had the biggest drop in total units from 2020 to 2021?: o.pivot_table('units', 'region', day.year, 'sum').diff(axis=1)[2021].idxmin()
  How many prices are more than 1.5 standard deviations from the mean?: (abs(stats.zscore(o.price, ddof=1)) > 1.5).sum()
  How many prices are more than 1 standard deviation below the mean?: (stats.zscore(o.price, ddof=1) < -1).sum()
  How many prices have a z-score above 2?: (stats.zscore(o.price, ddof=1) > 2).sum()
  How many prices have a z-score below -1?: (stats.zscore(o.price, ddof=1) < -1).sum()
  How many prices are outliers by the 1.5 IQR rule?: (~o.price.between(*fences)).sum()
  How many prices are below Q1 - 1.5*IQR or above Q3 + 1.5*IQR?: (~o.price.between(*fences)).sum()
  What fraction of prices are outliers by the 1.5 IQR rule?: (~o.price.between(*fences)).mean()
  What is the mean price after removing outliers by the 1.5 IQR rule?: o.price[o.price.between(*fences)].mean()
  What is the correlation of price and cost in the North?: o[o.region == 'North'][['price', 'cost']].corr().iloc[0, 1]
  What is the Spearman correlation of price and cost?: stats.spearmanr(o.price, o.cost).statistic
  What is the p-value of the correlation between price and age?: stats.pearsonr(o.price, o.age).pvalue
  What is the covariance of price and cost?: np.cov(o.price, o.cost)[0, 1]
  Which column is most correlated with price?: "'cost'"
  Which column has the most missing values?: "'discount'"
  How many columns are more than 10% missing?: 1
  How many numeric columns are there?: 6
  Give the p-value of Welch's t-test of price, men against women.: stats.ttest_ind(o[o.sex == 'M'].price, o[o.sex == 'F'].price, equal_var=False).pvalue
  What is the t statistic of a one-sample t-test of price against 30?: stats.ttest_1samp(o.price, 30).statistic
  What is the p-value of a paired t-test of price and discount?: stats.ttest_rel(o.price, o.discount, nan_policy='omit').pvalue
  What is the F statistic of an ANOVA of discount by region?: stats.f_oneway(*(g.dropna() for _, g in o.groupby('region').discount)).statistic
  What is the p-value of Levene's test of price by region?: stats.levene(*(g for _, g in o.groupby('region').price)).pvalue
  What is the p-value of a chi-square test of region and returned?: stats.chi2_contingency(pd.crosstab(o.region, o.returned)).pvalue
  What is the p-value of Fisher's exact test of returned against sex?: stats.fisher_exact(pd.crosstab(o.returned, o.sex)).pvalue
  What is the slope of a regression of price on cost?: stats.linregress(o.cost, o.price).slope
  Use cost to predict price. What is the intercept?: stats.linregress(o.cost, o.price).intercept
  Regress price on cost and age. What is the coefficient of age?: LinearRegression().fit(o[['cost', 'age']], o.price).coef_[1]
  Regress price on cost and age. What is the intercept?: LinearRegression().fit(o[['cost', 'age']], o.price).intercept_
  Regress price on cost and age. What is the R squared?: LinearRegression().fit(o[['cost', 'age']], o.price).score(o[['cost', 'age']], o.price)
  Which manager has the highest total units?: o.merge(r).groupby('manager').units.sum().idxmax()
  How many orders have a region that is not in regions?: (o.region == 'West').sum()
  Which region has the highest population in 2020?: r.region[r.population_2020.idxmax()]
  Which region had the biggest rise in population from 2010 to 2020?: r.region[(r.population_2020 - r.population_2010).idxmax()]
  Which region had the biggest drop in population from 2010 to 2020?: r.region[(r.population_2020 - r.population_2010).idxmin()]
  Who is the manager of the South?: "'Second'"

  How many deliveries have a delivery_time over 100?: (o.delivery_time > 100).sum()
  How many buyers are over 70?: (o.age > 70).sum()
  In how many orders did the price top 100?: (o.price > 100).sum()
  How many orders got 5 for units?: (o.units == 5).sum()
  How many nulls are in discount?: o.discount.isna().sum()
  For how many orders is discount not filled in?: o.discount.isna().sum()
  How many items are there?: o['item'].nunique()
  What was the item on the day with the highest price?: o['item'][o.price.idxmax()]
  What is the median price-to-cost ratio?: (o.price / o.cost).median()
  After discarding prices above 100, what is the mean price?: o.price[o.price <= 100].mean()
  What is the upper end of the 95% confidence interval for the mean price?: stats.ttest_1samp(o.price, 0).confidence_interval().high
  Lag-1 autocorrelation of price, please.: o.price.corr(o.price.shift())
  What is the slope in a log-log regression of cost on price?: stats.linregress(np.log(o.price), np.log(o.cost)).slope
  What is the longest wait between two consecutive orders, by ordered_on?: o.ordered_on.sort_values().diff().max().days
  Compare price between the two channel groups with Welch's t-test. What is the p-value?: stats.ttest_ind(o.price[o.channel == 'web'], o.price[o.channel == 'shop'], equal_var=False).pvalue
changes:
  Drop cost from orders.: del o['cost']
  Drop the note column, it's only a comment.: del o['note']
  note is useless, so drop it.: del o['note']
  Some ages are typos. Remove everyone under 21.: o = o[o.age >= 21]
  Cap price at 50, so anything higher becomes 50.: o['price'] = o.price.clip(upper=50)
  Where discount is missing, put 0.: o['discount'] = o.discount.fillna(0)
  Keep only the first row for each item.: o = o.groupby('item').head(1)
  Keep only the rows that have a discount.: o = o[o.discount > 0]
  Round price down.: o['price'] = o.price // 1
  Convert price from inches to cm.: o['price'] *= 2.54
  Sort orders by delivery_time from high to low.: o = o.sort_values('delivery_time')[::-1]
  Put the sum of price, cost and units in a new column called all_in.: o['all_in'] = o.price + o.cost + o.units
  Drop the rows with a missing discount.: o = o.dropna(subset='discount')
  Drop rows where note or discount is missing.: o = o.dropna(subset=['note', 'discount'])
  Drop rows where price is below 15 or above 45.: o = o[o.price.between(15, 45)]
  Remove the North orders.: o = o[o.region != 'North']
  Keep only the web orders with a price above 20.: o = o[(o.channel == 'web') & (o.price > 20)]
  Drop duplicates on item and region.: o = o.drop_duplicates(['item', 'region'])
  Drop duplicates on item, keeping the last.: o = o.drop_duplicates('item', keep='last')
  Drop the cost and note columns.: o = o.drop(columns=['cost', 'note'])
  Drop the columns with any missing values.: o = o.drop(columns=['discount'])
  Drop all the columns whose name starts with 'c'.: o = o.drop(columns=['customer_name', 'channel', 'cost'])
  Keep only the columns item and price.: o = o[['item', 'price']]
  Fill the missing discounts with 0.: o['discount'] = o.discount.fillna(0)
  Fill the missing discounts with the median.: o['discount'] = o.discount.fillna(o.discount.median())
  Fill the missing discounts with the mode.: o['discount'] = o.discount.fillna(o.discount.mode()[0])
  Fill the missing discounts with the mean of the same region.: o['discount'] = o.discount.fillna(o.groupby('region').discount.transform('mean'))
  Rename cost to outlay and units to n.: "o = o.rename(columns={'cost': 'outlay', 'units': 'n'})"
  Replace the underscores in the column names with hyphens.: o.columns = [c.replace('_', '-') for c in o]
  Recode sex so that F becomes female and M becomes male.: "o['sex'] = o.sex.map({'F': 'female', 'M': 'male'})"
  In region, replace 'West' with 'none'.: o['region'] = o.region.replace('West', 'none')
  Set the prices above 100 to missing.: o.loc[o.price > 100, 'price'] = np.nan
  Convert returned to a boolean.: o['returned'] = o.returned == 'yes'
  Recode returned to 1 for yes and 0 for no.: o['returned'] = (o.returned == 'yes').astype(int)
  Convert region to a category.: o['region'] = o.region.astype('category')
  Convert price to an integer.: o['price'] = o.price.astype(int)
  Make region lower case.: o['region'] = o.region.str.lower()
  Make channel title case.: o['channel'] = o.channel.str.title()
  Cap price at 60.: o['price'] = o.price.clip(upper=60)
  Cap price at its 95th percentile.: o['price'] = o.price.clip(upper=o.price.quantile(0.95))
  Round price to 1 decimal.: o['price'] = o.price.round(1)
  Multiply discount by 100.: o['discount'] *= 100
  Divide delivery_time by 60.: o['delivery_time'] /= 60
  Add a column margin that is price minus cost.: o['margin'] = o.price - o.cost
  Add a column called big that is true where units is above 3.: o['big'] = o.units > 3
  Add a column called yr with the year of ordered_on.: o['yr'] = day.year
  Add a column margin that is price minus cost, and then drop cost.: o = o.assign(margin=o.price - o.cost).drop(columns='cost')
  Drop buyers with a missing discount.: o = o.dropna(subset='discount')
  Drop the empty rows.: o = o.dropna(how='all')
  Drop the empty columns.: o = o.dropna(axis=1, how='all')
  Drop rows where all values are missing.: o = o.dropna(how='all')
  Keep rows where region is not North or South.: o = o[o.region.isin(['East', 'West'])]
  Cap price at a minimum of 20.: o['price'] = o.price.clip(lower=20)
  Sort by price in descending order.: o = o.sort_values('price', ascending=False)

# A draft would leave out part of each of these.
withheld:
  - Some prices are wrong. Drop them.
  - Prices are missing in a few rows, so drop them.
  - This is only for the North. Drop the rows with a missing discount.
  - Drop the rows with a missing discount, so long as they are not from the North.
  - Drop the columns price to units.
  - What is the compound growth of price from 2020 to 2022, in percent?
  - What is the mean age of those who complained?
  - What is the mean price in ZZ?
  - What is the mean and median price?
  - What is the geometric mean of price?
  - Is the mean price above 40?
  - How many orders cost more than 1.5 times the median price of their own region?
  - How many items have the same region as the lamp?
  - What is the longest streak of returned orders?
  - Fit a logistic regression of returned on price.
  - Remove refunds in the North.
  - Drop the North orders and cluster the rest.
  - Drop the duplicate columns.
  - Drop the rows with a missing discount (only for the North).
  - Drop duplicates. Use item as the key.
  - Rename price to outlay? Not yet.
  - Rename price to age.
  - Show the items in upper case.
  - List the column names in lower case.
  - Set price to the median.
  - Clip price at 0.
  - Drop rows where price < 5 and price > 150.
  - Drop all columns except price.
  - What is the mean price for premium buyers?
  - What is the mean price today?
  - What is the highest price in cents?
  - How many orders were cancelled?
  - What does price mean?
  - Convert units to a datetime.
  - Explain what the price column means.
  - Why is the mean price so high in the North?
  - Don't drop the North orders.
